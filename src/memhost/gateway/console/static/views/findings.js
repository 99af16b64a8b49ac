// How a record measures up to its schema.

import { call } from "../api.js";
import { h } from "../dom.js";
import { words } from "../format.js";
import { badge, empty, notice, table, withCode } from "../parts.js";

export async function findings(workspace, name, { record }) {
  if (record.deleted) return empty("Not checked", "An archived record is not held to a schema.");
  const [found] = (await call(workspace, "schema.validate", name)).items;
  if (!found?.schema_entity && !found?.warnings.length && !found?.errors.length) {
    return empty(
      "No schema applies",
      "A schema says what the notes of one type should hold. `memhost schema infer TYPE` drafts one.",
    );
  }
  const { schema_entity, errors, warnings, fields } = found;
  const undeclared = Object.keys({ ...found.unmatched_facts, ...found.unmatched_relations });
  return [
    errors.map((error) => notice("bad", withCode(error))),
    warnings.map((warning) => notice("warn", withCode(warning))),
    !errors.length && !warnings.length && notice("good", `It fits the schema ${schema_entity}.`),
    fields.length > 0 &&
      table([`Field of ${schema_entity}`, "Source", "State", "Values"], fields.map(field)),
    undeclared.length > 0 && h("p.muted", `Not in the schema: ${undeclared.join(", ")}`),
  ];
}

function field({ name, source, required, status, values }) {
  return [
    h("code", name),
    words(source),
    badge(status === "missing" && !required ? "optional" : status),
    values.join(", "),
  ];
}
