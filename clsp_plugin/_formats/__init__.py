"""Users' own files: read as people save them, and written back in the same form.

`tables` and `arrays` know the file formats. The modules here find the meaning in them, and
`reading.read_source` is the way in.
"""
