from faultwing.cli import main

main()
