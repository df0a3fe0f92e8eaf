# A linear part that memorises, under FTRL, beside a network that generalises, under Adagrad.
datasets:
  people: {train: adult/train.csv, test: adult/test.csv, inputs: "*", exclude: fnlwgt, missing: "?"}
tasks:
  income: {kind: classify, metric: auc}
model:
  table:
    numbers: standard
    wide: true
    crosses: [[education, occupation], [marital_status, relationship], [age, education, occupation]]
train:
  optimizer: {kind: adagrad, learning_rate: 0.02}
  optimizers:
    wide: {kind: ftrl, learning_rate: 1.0, l1: 0.002}
