-- Converts ./rows to ./parquet, and defines what the questions need in Spark.
SET TIME ZONE 'UTC';

CREATE OR REPLACE TEMPORARY VIEW exported (
  host STRING, time TIMESTAMP, event STRING, pid INT, comm STRING, cgroup STRING,
  stack ARRAY<STRING>, samples BIGINT, weight BIGINT, lost BIGINT, day DATE, machine STRING
) USING json OPTIONS (path 'rows');

INSERT OVERWRITE DIRECTORY 'parquet' USING parquet SELECT * FROM exported;

CREATE OR REPLACE TEMPORARY VIEW converted USING parquet OPTIONS (path 'parquet');

CREATE OR REPLACE TEMPORARY VIEW stacks AS
SELECT *, try_element_at(stack, -1) AS leaf FROM converted;
