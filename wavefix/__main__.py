from wavefix.cli import main

main()
