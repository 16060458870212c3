-- The hosts that lost the largest share of their samples.
SELECT host, sum(samples) AS samples, sum(lost) AS lost,
  round(100.0 * sum(lost) / sum(samples + lost), 2) AS percent
FROM stacks
GROUP BY host
ORDER BY percent DESC, host
LIMIT 20;
