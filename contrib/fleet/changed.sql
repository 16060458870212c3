-- The functions whose share changed most after a time, in UTC. Put your own in the next statement.
WITH marked AS (
  SELECT *, time >= TIMESTAMP '2026-01-01 00:00:00' AS later FROM stacks WHERE samples > 0
), shares AS (
  SELECT event, later, leaf, sum(weight) / sum(sum(weight)) OVER (PARTITION BY event, later) AS part
  FROM marked GROUP BY event, later, leaf
), changes AS (
  SELECT event, leaf, round(100 * sum(CASE WHEN later THEN part ELSE -part END), 2) AS points
  FROM shares GROUP BY event, leaf
)
SELECT * FROM changes ORDER BY abs(points) DESC, event, leaf LIMIT 20;
