description: Answers with a moment of silence.
