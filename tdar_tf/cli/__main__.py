from tdar_tf.cli import main

main()
