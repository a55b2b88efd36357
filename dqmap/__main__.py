from dqmap.cli import main

main()
