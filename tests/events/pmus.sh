#!/bin/sh
# pmus.sh FOLDER plain|hybrid|arm: makes a stand-in for /sys/bus/event_source/devices, with this
# machine's software PMUs and the counters of another.
set -eu
folder=$1

put() {
	mkdir -p "$(dirname "$folder/$1")"
	echo "$2" >"$folder/$1"
}

core() {
	put "$1/type" "$2"
	put "$1/caps/max_precise" 3
	put "$1/caps/pmu_name" skylake
	put "$1/format/event" config:0-7,32-35
	put "$1/format/umask" config:8-15
	put "$1/format/edge" config:18
	put "$1/format/inv" config:23
	put "$1/format/cmask" config:24-31
	put "$1/format/ldlat" config1:0-15
	put "$1/format/snoop" config2:4-7
	put "$1/format/future" config3:0-63
	put "$1/events/cpu-cycles" event=0x3c
	put "$1/events/mem-stores" "event=0xd0,umask=$2"
}

for pmu in software tracepoint breakpoint; do
	put "$pmu/type" "$(cat "/sys/bus/event_source/devices/$pmu/type")"
done
if [ "$2" = hybrid ]; then
	core cpu_core 4
	core cpu_atom 8
	put cpu_core/cpus 0
	put cpu_atom/cpus 1
	put cpu_atom/events/small-only event=0x71
elif [ "$2" = arm ]; then
	put armv8_pmuv3_0/type 9
	put armv8_pmuv3_0/cpus 0
	put armv8_pmuv3_0/format/event config:0-15
	put armv8_pmuv3_0/events/cpu_cycles event=0x0011
else
	core cpu 4
	put cpu/events/mem-loads event=0xcd,umask=0x1,ldlat=3
	put cpu/events/slow-retire event=0xc2,period=200003
	put cpu/events/by-mask 'event=0x24,umask=?'
fi
put ibs_op/type 11
put ibs_op/format/cnt_ctl config:19
put power/type 12
put power/cpumask 0
put power/format/event config:0-7
put power/events/energy-pkg event=0x02
put power/events/energy-pkg.unit Joules
put intel_pt/type 13
type=20
for unit in 0 1 free_running_0; do
	put "uncore_imc_$unit/type" $((type += 1))
	put "uncore_imc_$unit/cpumask" 0
	put "uncore_imc_$unit/format/event" config:0-7
done
