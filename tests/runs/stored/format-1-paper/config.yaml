seed: 0
repeats: false
refit: false
control: false
test_users: 20000
target:
  user_column: null
  item_column: null
  text_column: null
  rating_column: null
  time_column: null
  encoding: utf-8
  date_order: null
  min_rating: null
  k_core: 0
  thin_to: null
source:
  user_column: null
  item_column: null
  text_column: null
  rating_column: null
  time_column: null
  encoding: utf-8
  date_order: null
  min_rating: null
  k_core: 0
  thin_to: null
split:
  method: random
  validation: 0.1
  test: 0.1
text:
  vectors: learned
  dimensions: 8
  documents: bags
  max_vocabulary: 50000
  max_words: 20
training:
  batch_size: 128
  epochs: 2
  patience: 10
  monitor: f1@2
  negatives: 1
  source_steps: 16
  validation_users: 2000
  mixed_precision: false
tmn:
  factors: 4
  rate: 0.01
  penalty: 0.001
tcf:
  factors: 8
  interaction: inner
  rate: 0.01
  penalty: 0.01
tdar:
  source_rate: 0.01
  source_penalty: 0.01
  target_rate: 0.01
  target_penalty: 0.01
  classifier_rate: 0.001
  adversarial_rate: 0.001
  joint_text: false
signals:
  without: []
  loss: softmax
  focus: 0.25
  folds: 8
  leave_out_review: true
  learn_attention: true
  factors: 8
  factor_penalty: 0.01
  units: 32
  penalty: 5.0
  rate: 0.025
  epochs: 5
  steps: 64
  batch_size: 128
  examples: 20000
  thin_source: true
  source_pairs: 400000
  source_weights:
  - 0.0
  - 2.0
  adversarial_rates:
  - 0.001
