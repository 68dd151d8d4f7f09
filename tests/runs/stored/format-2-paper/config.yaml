recipe: paper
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
  quantity_column: null
  event_column: null
  events: null
  encoding: utf-8
  date_order: null
  min_rating: null
  low_ratings: liked
  k_core: 0
  thin_to: null
source:
  user_column: null
  item_column: null
  text_column: null
  rating_column: null
  time_column: null
  quantity_column: null
  event_column: null
  events: null
  encoding: utf-8
  date_order: null
  min_rating: null
  low_ratings: liked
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
  max_words: 200
training:
  batch_size: 1024
  epochs: 2
  patience: 10
  monitor: f1@2
  negatives: 1
  source_steps: null
  validation_users: null
  mixed_precision: false
tmn:
  factors: 8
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
