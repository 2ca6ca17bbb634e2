from skillrack import SkillError


def run() -> None:
    raise SkillError("The job failed.")
