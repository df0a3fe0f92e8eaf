datasets:
  tickets:
    train: tickets-train.csv
    test: tickets-test.csv
    inputs: {text: text}
  mentions:
    train: entities-train.conll
    test: entities-test.conll
    inputs: {tokens: words}

tasks:
  intent: {kind: classify, dataset: tickets}
  urgency: {kind: classify, dataset: tickets}   # about half of the rows have one
  entities: {kind: tag, dataset: mentions, target: tags}
