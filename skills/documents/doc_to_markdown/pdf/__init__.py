"""The parts of reading a PDF file. `from_pdf.py` puts them together."""
