from skillrack import SkillError


def check(name):
    if name == "John Doe":
        raise SkillError("Whose profile?", code="needs_input", fields=["name", "age", "score", "status", "verified"])


def run(**profile):
    return profile
