# The recipe that `tdar train` follows. `--config` and `--set` override it field by field.
refit: true
control: true
text: {vectors: learned, documents: reviews, max_words: 600}
training:
  batch_size: 1024
  epochs: 200
  patience: 10
  monitor: ndcg@10
  negatives: 1
  source_steps: 1000
  validation_users: 2000
  mixed_precision: false
tmn: {factors: 32, rate: 0.01, penalty: 0.001}
tcf: {factors: 64, interaction: signals, rate: 0.01, penalty: 0.01}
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
  penalty: 5
  rate: 0.025
  epochs: 5
  steps: 64
  batch_size: 128
  examples: 20000
  thin_source: true
  source_pairs: 400000
  source_weights: [0, 2]
  adversarial_rates: [0.001]
