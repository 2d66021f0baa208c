"""What a sweep's runs amount to, and which configuration is the best. The search and the reports both read it."""
