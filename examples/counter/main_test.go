package main

func Example() {
	main()
	// Output:
	// count/root@777 counts 777
	// count/faster@600 counts 800
	// count/root@1000 counts 1000
}
