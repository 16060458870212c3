-- The hottest functions across all hosts.
SELECT event, leaf, sum(samples) AS samples, count(DISTINCT host) AS hosts,
  round(100.0 * sum(weight) / sum(sum(weight)) OVER (PARTITION BY event), 2) AS percent
FROM stacks WHERE samples > 0
GROUP BY event, leaf
ORDER BY percent DESC, event, leaf
LIMIT 20;
