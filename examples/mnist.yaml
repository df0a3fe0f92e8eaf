# Naming each digit, and drawing it again from the same features.
datasets:
  digits: {train: mnist/train.npz, test: mnist/test.npz, inputs: {images: image}}
tasks:
  digit: {kind: classify, target: labels}
  copy: {kind: pixels, target: images}
