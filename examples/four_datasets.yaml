# Five tasks on four public data sets. Copy this file beside the data, or change the paths.
datasets:
  commands:
    train: snips/train.jsonl
    validation: snips/dev.jsonl
    test: snips/test.jsonl
    inputs: {tokens: words}
  comments:
    train: goemotions/train.csv
    validation: goemotions/dev.csv
    test: goemotions/test.csv
    inputs: text
  banking:
    train: banking77/train.csv
    test: banking77/test.csv
    inputs: text
  pairs:
    train: stsb/train.csv
    validation: stsb/dev.csv
    test: stsb/test.csv
    inputs: [sentence1, sentence2]

tasks:
  intent: {kind: classify, dataset: commands}
  slots: {kind: tag, dataset: commands}
  emotions: {kind: multilabel, dataset: comments, separator: "|"}
  topic: {kind: classify, dataset: banking, target: category}
  similarity: {kind: regress, dataset: pairs, target: score, metric: spearman}
