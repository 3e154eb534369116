from stillheart.cli import main

raise SystemExit(main())
