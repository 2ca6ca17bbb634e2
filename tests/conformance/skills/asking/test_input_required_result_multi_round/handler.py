from skillrack import SkillError


def check(name, color=None):
    if color is None:
        raise SkillError(f"Which colour does {name} like?", code="needs_input", fields=["color"])


def run(name, color):
    return f"{name} likes {color}."
