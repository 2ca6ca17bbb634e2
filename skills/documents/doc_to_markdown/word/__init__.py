"""The parts of reading a DOCX file. `from_docx.py` puts them together."""
