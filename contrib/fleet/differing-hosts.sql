-- The hosts whose profiles differ most from the fleet's: the share of a host's samples that would
-- have to move to other functions for the two to be equal.
WITH own AS (
  SELECT event, host, leaf, sum(weight) / sum(sum(weight)) OVER (PARTITION BY event, host) AS part
  FROM stacks WHERE samples > 0 GROUP BY event, host, leaf
), fleet AS (
  SELECT event, leaf, sum(weight) / sum(sum(weight)) OVER (PARTITION BY event) AS part
  FROM stacks WHERE samples > 0 GROUP BY event, leaf
)
SELECT event, host, round(100 * sum(greatest(own.part - fleet.part, 0)), 2) AS percent
FROM own JOIN fleet USING (event, leaf)
GROUP BY event, host
ORDER BY percent DESC, event, host
LIMIT 20;
