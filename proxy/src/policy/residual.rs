//! What is left of a rule after partial evaluation. Cedar keeps `unknown && false` open, since the unknown
//! might fail; a failure refuses here, so such a rule is settled after all.

use cedar_policy::Policy;
use serde_json::Value;

/// Whether the rule holds whatever its unknowns are, or never does; nothing if that depends on them.
pub fn settle(rule: &Policy) -> Option<bool> {
    let rule = rule.to_json().ok()?;
    let conditions = rule
        .get("conditions")?
        .as_array()?
        .iter()
        .map(|condition| Some(truth(condition.get("body")?)? == (condition.get("kind")? == "when")));
    decided_by(false, conditions)
}

fn truth(expression: &Value) -> Option<bool> {
    let (operator, operands) = expression.as_object()?.iter().next()?;
    let operand = |name| truth(operands.get(name)?);
    match operator.as_str() {
        "Value" => operands.as_bool(),
        "!" => operand("arg").map(|holds| !holds),
        "&&" => decided_by(false, ["left", "right"].into_iter().map(operand)),
        "||" => decided_by(true, ["left", "right"].into_iter().map(operand)),
        "if-then-else" => match operand("if") {
            Some(holds) => operand(if holds { "then" } else { "else" }),
            None => operand("then").filter(|then| operand("else") == Some(*then)),
        },
        _ => None,
    }
}

/// `decisive` if any part is, its opposite if all are, and otherwise unknown.
fn decided_by(decisive: bool, parts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut known = true;
    for part in parts {
        if part == Some(decisive) {
            return part;
        }
        known &= part.is_some();
    }
    known.then_some(!decisive)
}
