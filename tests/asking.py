"""A stand-in for the user who answers a client's forms, and a skill that notes each time that it ran."""

from mcp_types import ElicitResult

NOTE = """
    def run(text, ctx):
        with open(ctx.data_dir / "effects", "a") as file:
            print(text, file=file)
        return text
"""


class Person:
    """Gives each answer in turn: a dict accepts, a word is another action, a function is awaited for one."""

    def __init__(self):
        self.answers, self.asked = [], []

    def will(self, *answers):
        assert self.answers == []
        self.answers, self.asked = list(answers), []

    async def __call__(self, context, question):
        self.asked.append(question)
        answer = self.answers.pop(0)
        answer = await answer() if callable(answer) else answer
        return (
            ElicitResult(action="accept", content=answer) if isinstance(answer, dict) else ElicitResult(action=answer)
        )

    @property
    def fields(self):
        return [list(question.requested_schema["properties"]) for question in self.asked]


def effects(home, skill):
    file = home.state / "data" / skill / "effects"
    return file.read_text().split() if file.exists() else []
