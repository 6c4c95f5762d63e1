"""Which `[models.NAME]` tables are one model at several precisions."""

from collections import defaultdict

from ....studyfile import StudyFile


def families(study: StudyFile) -> dict[str, list[str]]:
    """The respondents' tables, under the name that a report gives their model.

    Tables go together when they name one `family`, or when nothing but the precision makes their
    replies differ. A table that stands alone keeps its own name.
    """
    groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, model in study.respondents.items():
        alike = repr((model.revision, model.params, model.system, model.extra_body))
        groups[(model.family,) if model.family else (model.id, alike)].append(name)

    found: dict[str, list[str]] = {}
    for (family, *inferred), names in groups.items():
        distinct = len({study.models[name].precision for name in names}) == len(names)
        taken = family in found or (family in study.respondents and family not in names)
        if len(names) == 1 or (inferred and not distinct):
            found |= {name: [name] for name in names}
        elif not distinct:
            problem = (
                f"{', '.join(names)} share a family, which here means one model at several "
                "precisions. Give each a precision of its own, or remove `family`."
            )
            raise study.error(f"models.{names[-1]}.family", problem)
        elif taken:
            problem = f"two models would be reported as {family!r}. Set another `family`."
            raise study.error(f"models.{names[0]}.family", problem)
        else:
            found[family] = names
    return found
