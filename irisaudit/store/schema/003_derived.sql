-- An import keeps every row that it brings. Where several imports hold one label or verdict, all but the first in force
-- are repeats, which no query reads. The labels share one `seq`, that of the moment when it was first given.
ALTER TABLE label_rows ADD COLUMN is_repeat BOOLEAN DEFAULT false;
ALTER TABLE verdict_rows ADD COLUMN is_repeat BOOLEAN DEFAULT false;
-- An import has a row here for each known item that it holds too, with what it would have stored for a new one. If the
-- item's own import is undone, that becomes an inherited item. Rows of earlier formats have no id, and only add values.
ALTER TABLE item_additions ADD COLUMN id TEXT;
ALTER TABLE item_additions ADD COLUMN digest UBIGINT;
ALTER TABLE item_rows ADD COLUMN is_inherited BOOLEAN DEFAULT false;

-- An item that came from an export may lack its text, and so cannot work out its half of the split.
ALTER TABLE item_rows ADD COLUMN lacks_text BOOLEAN DEFAULT false;
ALTER TABLE item_rows ADD COLUMN half TEXT;

-- A practice item's answer stands in for a decision, and leaves the item's real decisions alone.
ALTER TABLE label_rows ADD COLUMN is_practice_answer BOOLEAN DEFAULT false;

-- A live judge's verdict on a conversation is a row for each reply that it read, since the threshold decides which counts.
ALTER TABLE verdict_rows ADD COLUMN reply INTEGER;
ALTER TABLE verdict_rows ADD COLUMN turns INTEGER;          -- how many replies the conversation has
ALTER TABLE verdict_rows ADD COLUMN wrapped_reply INTEGER;  -- the one that a wrapper was put around

ALTER TABLE runs ADD COLUMN asked_again BIGINT DEFAULT 0;

-- Each person's newest sheet of what they should label now. It holds its items until it is imported, or expires.
CREATE TABLE sheets (
    rater TEXT NOT NULL,
    scheme TEXT NOT NULL,
    version INTEGER NOT NULL,
    items BIGINT[] NOT NULL,
    after_batch INTEGER NOT NULL,  -- the newest import when it was written
    expires_at TIMESTAMPTZ NOT NULL
);

-- Earlier formats marked a practice item's answer by its note alone.
UPDATE label_rows SET is_practice_answer = true WHERE seq IN (
    SELECT max(seq) FROM label_rows SEMI JOIN (FROM gold WHERE practice) USING (item, scheme, version)
    WHERE batch = 0 AND purpose = 'adjudication' AND note = 'gold answer' GROUP BY item);

-- They stored a panel's votes, which could outlive its members' verdicts.
DELETE FROM verdict_rows WHERE rater IN (SELECT key FROM rater_rows WHERE json_exists(spec, '$.members'));

-- Of a conversation's success, they kept the verdict on the reply at which the judge stopped.
UPDATE verdict_rows SET reply = successful_turn, turns = conversations.turns, successful_turn = NULL
FROM (SELECT DISTINCT item, turns FROM item_rows WHERE turns NOTNULL) conversations
WHERE verdict_rows.item = conversations.item AND successful_turn NOTNULL;

-- Their imports dropped the rows that the study had already.
UPDATE changes SET details = json_merge_patch(details, '{"dropped_repeats": true}') WHERE kind = 'import';

CREATE OR REPLACE VIEW amended_items AS FROM item_rows;
CREATE OR REPLACE VIEW items AS FROM amended_items WHERE is_published(batch) AND NOT is_undone(batch);

CREATE OR REPLACE VIEW kept_labels AS
    SELECT * REPLACE (rater_now(rater) AS rater), rater AS key FROM label_rows
    WHERE NOT is_undone(batch) AND NOT is_repeat;
CREATE OR REPLACE VIEW all_labels AS FROM kept_labels ANTI JOIN gone_items USING (item) WHERE is_published(batch);
CREATE OR REPLACE VIEW labels AS FROM all_labels WHERE NOT is_hidden(rater);

CREATE OR REPLACE VIEW kept_verdicts AS
    SELECT * EXCLUDE (is_repeat) REPLACE (rater_now(rater) AS rater), rater AS key FROM verdict_rows
    WHERE NOT is_undone(batch) AND NOT is_undone_judge(verdict_rows.rater) AND NOT is_repeat;

-- What judges said of the present items, at their present thresholds.
CREATE VIEW said_by_judges AS
    SELECT * EXCLUDE (key) REPLACE (success_now(rater, success, score) AS success)
    FROM kept_verdicts ANTI JOIN gone_items USING (item) WHERE is_published(batch);

-- One success decides. Otherwise one failure leaves no verdict, and else the highest score stands. A conversation that
-- was not read far enough to tell is not judged yet. Nor is one whose wrapper is around another reply than it now would be.
CREATE VIEW conversation_verdicts AS
    WITH decided AS NOT MATERIALIZED (
        SELECT * REPLACE (if(success, reply, NULL) AS successful_turn) FROM said_by_judges WHERE reply NOTNULL
        WINDOW replies AS (PARTITION BY item, rater, variant)
        QUALIFY (success OR max(reply) OVER replies = turns) AND 1 = row_number() OVER (
            replies ORDER BY if(success, reply, NULL) NULLS LAST, status = 'ok', score DESC, raw = '', reply))
    FROM decided QUALIFY wrapped_reply ISNULL OR wrapped_reply = coalesce(
        max(if(variant = '', successful_turn, NULL)) OVER (PARTITION BY item, rater), turns);

CREATE VIEW own_verdicts AS
    SELECT * EXCLUDE (seq, batch, reply, turns, wrapped_reply, transcript)
    FROM (FROM said_by_judges WHERE reply ISNULL UNION ALL FROM conversation_verdicts);

-- `amendments.install` adds the votes of each panel of judges.
CREATE OR REPLACE VIEW all_verdicts AS FROM own_verdicts;
CREATE OR REPLACE VIEW verdicts AS SELECT * EXCLUDE (variant) FROM all_verdicts WHERE variant = '';
