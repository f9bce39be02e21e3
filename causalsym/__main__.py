from causalsym.cli import main

main()
