from dpg_tf.cli import main

raise SystemExit(main())
