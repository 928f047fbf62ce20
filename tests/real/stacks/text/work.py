"""Cleans, splits and embeds text, and trains a spaCy classifier."""

import corpus_tools
import jieba
import langdetect
import sacrebleu
import spacy
from gensim.models import Word2Vec
from nltk.stem import PorterStemmer
from spacy.training import Example

text = corpus_tools.clean("The cafÃ© was running out of coffee this morning")
assert "café" in text and langdetect.detect(text) == "en"
nlp = spacy.blank("en")
words = [PorterStemmer().stem(token.text) for token in nlp(text)]
assert Word2Vec([words] * 20, vector_size=8, min_count=1).wv["run"].shape == (8,)
assert jieba.lcut("我爱北京") == ["我", "爱", "北京"]
assert round(sacrebleu.sentence_bleu(text, [text]).score) == 100

labels = {"good": {"yes": 1, "no": 0}, "bad": {"yes": 0, "no": 1}}
examples = [Example.from_dict(nlp(word), {"cats": cats}) for word, cats in labels.items()]
nlp.add_pipe("textcat")
nlp.initialize(lambda: examples)
for _ in range(20):
    nlp.update(examples)
assert nlp("good").cats["yes"] > 0.5
