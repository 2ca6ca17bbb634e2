"""JMESPath expressions, and the `${...}` templates that hold them, with which a workflow passes data between steps."""
