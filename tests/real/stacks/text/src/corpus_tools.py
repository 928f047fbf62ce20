import ftfy


def clean(text):
    return ftfy.fix_text(text).lower()
