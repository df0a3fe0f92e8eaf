# Three problems in one decoder: modelling plain text, describing restaurants, and naming intents.
datasets:
  plays: {train: tinyshakespeare/input.txt, unit: paragraph, test: 0.03, validation: null}
  restaurants: {train: e2e-nlg/dev.csv, inputs: mr, test: 0.15, validation: null}
  banking: {train: banking77/train.csv, test: banking77/test.csv, inputs: text, validation: null}
tasks:
  verse: {kind: language_model, dataset: plays}
  description: {kind: generate, dataset: restaurants, target: ref}
  topic: {kind: class_token, dataset: banking, target: category}
model:
  text: {pretrained: distilbert/distilgpt2, max_length: 128}
train:
  steps: 300
  mixing: mixed
  aggregate: task_mean
  sampler: {kind: schedule, knots: {0: {plays: 0.1, restaurants: 0.1, banking: 0.8}}}
