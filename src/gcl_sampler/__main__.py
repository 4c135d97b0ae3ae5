from gcl_sampler.cli.app import main

if __name__ == "__main__":
    main()
