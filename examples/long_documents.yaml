# Posts of up to 9,000 words, in windows of 128 tokens. To read only their starts: tasks.label.windows=false
datasets:
  posts: {train: newsgroups/train.csv, test: newsgroups/test.csv, inputs: text}
tasks:
  label: {kind: classify, windows: true}
model:
  text: {max_length: 128}
train: {epochs: 1, batch_size: 8}
