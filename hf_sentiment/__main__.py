from hf_sentiment.cli import main

raise SystemExit(main())
