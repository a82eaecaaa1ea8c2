from the_loop.cli.main import main

main()
