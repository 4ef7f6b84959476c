"""Scoring Penn Treebank's sentences beside KenLM's 5-gram, which is far faster. Each side has one thread.

ngram_peer.py says what it needs.
"""

import lightkern as lk
from harness import data_path, race, report
from ngram_peer import five_gram, read, respelled

TRAIN, VALID = "ptb/ptb.train.txt", "ptb/ptb.valid.txt"

if __name__ == "__main__":
    ngram_path = five_gram(read(TRAIN), "probing")
    import kenlm

    # Scoring takes the same time however good the weights are.
    model = lk.LightRNN(allocation="random", n_threads=1).fit(data_path(TRAIN), max_steps=1)
    peer = kenlm.Model(str(ngram_path))
    ours, theirs = read(VALID).splitlines(), respelled(read(VALID)).splitlines()
    seconds = race(lambda: model.score_batch(ours), lambda: [peer.score(line) for line in theirs])
    n_tokens = sum(len(line.split()) + 1 for line in ours)
    work = f"score_batch, Penn Treebank, {n_tokens:,} tokens, one thread"
    report(work, "KenLM's 5-gram", *seconds, chart="score_batch, against an n-gram model")
