description: Answers on the stream that the call came by.
