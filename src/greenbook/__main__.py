from greenbook.cli import main

main()
