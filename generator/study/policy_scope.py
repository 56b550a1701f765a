"""What a policy binds, as far as the study and its prose alone can tell."""

from generator.study.policy import ALL
from generator.study.schema import Study


def bound_models(study: Study) -> list[str]:
    return [name for name in study.models if study.policy.models is None or name in study.policy.models]


def required_sections(named: list[str]) -> list[str]:
    from generator.study.card_text import SECTIONS, section_key

    return list(dict.fromkeys(key for name in named for key in (SECTIONS if name == ALL else [str(section_key(name))])))


def unwritten_sections(study: Study) -> dict[str, list[str]]:
    """For each bound model, the required sections that nobody wrote. It is all that any table takes from prose."""
    if not study.policy.card_sections:
        return {}
    from generator.study.card_text import card_text

    required = required_sections(study.policy.card_sections)
    written = {model: card_text(study, model) for model in bound_models(study)}
    return {model: [key for key in required if key not in sections] for model, sections in written.items()}
