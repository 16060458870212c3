-- Converts ./rows to ./parquet, and defines what the questions need in DuckDB.
COPY (
  SELECT * FROM read_json('rows/*/*/*.jsonl.gz', hive_partitioning = true, columns = {
    host: 'VARCHAR', time: 'TIMESTAMP', event: 'VARCHAR', pid: 'INTEGER', comm: 'VARCHAR',
    cgroup: 'VARCHAR', stack: 'VARCHAR[]', samples: 'BIGINT', weight: 'BIGINT', lost: 'BIGINT'})
) TO 'parquet' (FORMAT parquet, PARTITION_BY (day), OVERWRITE);

CREATE OR REPLACE VIEW stacks AS
SELECT *, stack[-1] AS leaf FROM read_parquet('parquet/*/*.parquet', hive_partitioning = true);
