-- How many characters of its body a revision takes from the next one that is stored whole.
ALTER TABLE revisions ADD COLUMN shared INTEGER NOT NULL DEFAULT 0;
-- Whether its text was dropped to free space.
ALTER TABLE revisions ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0;

ALTER TABLE state ADD COLUMN record_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE state SET record_bytes = (SELECT coalesce(sum(octet_length(content)), 0) FROM revisions);
