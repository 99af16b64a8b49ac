-- Why each stage last failed with the LLM, and how often in a row.
ALTER TABLE state ADD COLUMN extraction_trouble TEXT;
ALTER TABLE state ADD COLUMN extraction_failures INTEGER NOT NULL DEFAULT 0;
ALTER TABLE state ADD COLUMN consolidation_trouble TEXT;
ALTER TABLE state ADD COLUMN consolidation_failures INTEGER NOT NULL DEFAULT 0;
