# Parts of speech from a treebank, beside a small corpus of entities in tweets.
datasets:
  treebank:
    train: ud-ewt/en_ewt-ud-train.conllu
    validation: ud-ewt/en_ewt-ud-dev.conllu
    test: ud-ewt/en_ewt-ud-test.conllu
    inputs: form
  tweets:
    train: wnut17/wnut17train.conll
    validation: wnut17/emerging.dev.conll
    test: wnut17/emerging.test.annotated
    format: conll
    inputs: tokens
tasks:
  upos: {kind: tag, dataset: treebank}
  entities: {kind: tag, dataset: tweets, target: tags, crf: true}
train: {epochs: 1}
