# A classifier on a decoder, with the language-model loss on the same rows and in the same pass.
# Without the auxiliary loss: tasks.text.weight=0
datasets:
  banking: {train: banking77/train.csv, test: banking77/test.csv, inputs: text}
tasks:
  topic: {kind: classify, target: category, weight: 0.5}
  text: {kind: language_model, average: sequence, weight: 0.5}
model:
  text: {pretrained: distilbert/distilgpt2}
train: {epochs: 1}
