# What `tdar train` follows. `--config` and `--set` override it field by field.
recipe: ranker
refit: true
control: true
text: {vectors: learned, max_words: 400}
training: {batch_size: 64, epochs: 5, validation_users: 1000, mixed_precision: false}
ranker:
  encoder: Xenova/all-MiniLM-L6-v2
  without: []
  folds: 8
  examples: 10000
  units: 32
  penalty: 45
  focus: 0.3
  rate: 0.025
  steps: 80
