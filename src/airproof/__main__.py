from airproof.cli.main import main

main()
