from reachbot._cli import main

main()
