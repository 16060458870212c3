# `make install` and `make uninstall`.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
INSTALL ?= install
LDCONFIG ?= /sbin/ldconfig

# The ringspool that writes the man page and the completion. A cross build names one that runs here.
GENERATOR ?= $(BUILD)/ringspool
INSTALLED_PRODUCTS := $(BUILD)/ringspool $(BUILD)/ringspool.1 $(BUILD)/ringspool.bash $(LIBRARIES)
PUBLIC_HEADERS := $(wildcard core/include/ringspool/*.h)
DOC_FILES := $(filter-out contrib/fleet,$(wildcard README.md CONTRIBUTING.md LICENSE docs/*.* contrib/* contrib/fleet/* examples/*.c))

man_page = $(DESTDIR)$(MANDIR)/man1/ringspool.1
completion = $(DESTDIR)$(DATADIR)/bash-completion/completions/ringspool
doc_folder = $(DESTDIR)$(DATADIR)/doc/ringspool
header_folder = $(DESTDIR)$(INCLUDEDIR)/ringspool
library_folder = $(DESTDIR)$(LIBDIR)
pkg_config_file = $(library_folder)/pkgconfig/ringspool.pc
# The loader finds a library in /usr/local/lib only through its cache.
refresh_loader_cache = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || $(LDCONFIG))

$(BUILD)/ringspool.1: $(GENERATOR)
	$(GENERATOR) help --man >$@

$(BUILD)/ringspool.bash: $(GENERATOR)
	$(GENERATOR) help --bash-completion >$@

.PHONY: install uninstall
install: $(INSTALLED_PRODUCTS)
	$(INSTALL) -D -m 755 $(BUILD)/ringspool "$(DESTDIR)$(BINDIR)/ringspool"
	$(INSTALL) -D -m 644 $(BUILD)/ringspool.1 "$(man_page)"
	$(INSTALL) -D -m 644 $(BUILD)/ringspool.bash "$(completion)"
	for file in $(DOC_FILES); do $(INSTALL) -D -m 644 $$file "$(doc_folder)/$$file" || exit; done
	$(INSTALL) -D -m 644 -t "$(header_folder)" $(PUBLIC_HEADERS)
	$(INSTALL) -D -m 644 -t "$(library_folder)" $(LIBRARIES)
	ln -sf $(SHARED_LIBRARY) "$(library_folder)/$(SONAME)"
	ln -sf $(SONAME) "$(library_folder)/libringspool.so"
	$(INSTALL) -D -m 644 core/api/ringspool.pc.in "$(pkg_config_file)"
	sed -i -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
		-e 's|@VERSION@|$(VERSION)|; s|@LIBS@|$(strip $(CORE_LIBS)) -pthread|' "$(pkg_config_file)"
	$(refresh_loader_cache)

uninstall:
	$(RM) "$(DESTDIR)$(BINDIR)/ringspool" "$(man_page)" "$(completion)" "$(pkg_config_file)"
	$(RM) $(foreach file,$(notdir $(LIBRARIES)) $(SONAME) libringspool.so,"$(library_folder)/$(file)")
	$(RM) -r "$(doc_folder)" "$(header_folder)"
	$(refresh_loader_cache)
