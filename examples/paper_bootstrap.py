"""The LightRNN paper's own method, with every addition off: a random table that sorts itself.

Pass a text file to watch it on real words. Without one, it makes sentences from a small grammar.
"""

import sys
from pathlib import Path

import numpy as np

import lightkern as lk

KINDS = [
    "the a this that every some my your",
    "red green blue small large old young quiet",
    "cat dog horse bird child farmer baker sailor",
    "sees follows likes feeds hears greets finds draws",
    "apples boats stones flowers bells clouds coins kites",
    "today tonight again slowly gladly often rarely outside",
]
rng = np.random.default_rng(0)
text = (
    Path(sys.argv[1]) if sys.argv[1:] else [[rng.choice(kind.split()) for kind in KINDS] for _ in range(800)]
)

model = lk.LightRNN(
    32, epochs=8, allocation="random", reallocations=3, dedicated_words=0, tied=False, word_bias=False
)
rounds = [entry for entry in model.fit(text).history_ if entry["event"] == "reallocation"]

# Training repeats exactly, so stopping it early shows the table as it was after each round.
for number, last_step in enumerate([*(entry["step"] for entry in rounds), None]):
    model.fit(text, max_steps=last_step)
    print(f"after {number} reallocations: perplexity {model.evaluate(text).perplexity:.2f}")
    for row in model.table_[:4]:
        print("   ", *(model.vocabulary_[word] for word in np.sort(row[row >= 0])[:10]))
