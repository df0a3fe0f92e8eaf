# Income from a census table, with default settings. The columns' kinds are inferred.
datasets:
  people: {train: adult/train.csv, test: adult/test.csv, inputs: "*", exclude: fnlwgt, missing: "?"}
tasks:
  income: {kind: classify, metric: auc}
