# One classifier, with default settings.
datasets:
  banking: {train: banking77/train.csv, test: banking77/test.csv}
tasks: {category: classify}
