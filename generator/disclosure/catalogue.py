"""Every table that may reach a public edition, with the rule that makes it safe."""

from generator.disclosure import changes, policy
from generator.disclosure.gate import Rule

RULES: dict[str, Rule] = {"policy": policy.policy, "changes": changes.changes, "dates": changes.dates}
